"""The number of downloads at once, against models of a server."""

import asyncio

import pytest

from ordfast.sources.places import FEWEST, MOST, Places


def settled(seconds_at, size=50_000, places=None):
    """Its count after 2,000 downloads, with more waiting. Each takes `seconds_at(count)`."""
    places = places or Places()

    async def download():
        async with places:
            await asyncio.sleep(0)
            places.note_download(seconds_at(places.count), size)

    async def job():
        tasks = [asyncio.create_task(download()) for _ in range(3000)]
        await asyncio.gather(*tasks[:2000])
        count = places.count
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        return count

    return asyncio.run(job())


def test_a_distant_server_gets_more():
    assert settled(lambda count: 0.03) == MOST


@pytest.mark.parametrize("enough", [1, 16, 50])
def test_a_full_link_gets_no_more_than_a_few_times_what_fills_it(enough):
    assert settled(lambda count: 0.03 * max(1, count / enough)) <= 3 * max(enough, FEWEST)


def test_large_files_stay_within_the_memory():
    assert settled(lambda count: 0.03, size=2**20) == 64
    assert settled(lambda count: 0.03, size=2**26) == FEWEST


def test_one_large_file_lowers_it_before_it_has_arrived():
    places = Places()
    settled(lambda count: 0.03, places=places)
    places.note_size(2**21)
    assert places.count == 32


def test_trouble_halves_it_and_a_slower_server_is_judged_afresh():
    places = Places()
    settled(lambda count: 0.001, places=places)
    places.note_trouble()
    assert places.count == MOST // 2
    assert settled(lambda count: 0.1, places=places) == MOST


def test_cancelled_downloads_give_their_places_back():
    places, inside = Places(), []

    async def download():
        async with places:
            inside.append(1)
            await asyncio.Event().wait()

    async def job():
        for _ in range(3):
            inside.clear()
            tasks = [asyncio.create_task(download()) for _ in range(3 * FEWEST)]
            await asyncio.sleep(0)
            assert len(inside) == FEWEST
            for some in (tasks[:FEWEST], tasks[FEWEST:]):  # Some have just been given a place.
                for task in some:
                    task.cancel()
                await asyncio.sleep(0)
            await asyncio.wait(tasks)

    asyncio.run(job())
