"""Small labelled sets. Reading labels decodes nothing, so each file just holds its own name."""

import csv
import io
from pathlib import Path

import pyarrow.parquet

from ordfast.labels import read_labels

from .tasks import disc


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name)


def table(name, rows):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def read(text, **options):
    Path("labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels("images", "labels.csv", **options)


def pairs(dataset):
    return [(example.path.name, example.grade) for example in dataset.examples]


def disc_bytes(grade, seed):
    stream = io.BytesIO()
    disc(grade, seed).save(stream, "PNG")
    return stream.getvalue()


def write_shard(name, seeds, names=None, **options):
    """As Hugging Face does. Image `seed` has the label `seed % 3`."""
    rows = [
        {"image": {"bytes": disc_bytes(n % 3, n), "path": f"{n}.png"}, "label": n % 3}
        for n in seeds
    ]
    shard = pyarrow.Table.from_pylist(rows)
    if names:
        about = f'{{"info": {{"features": {{"label": {{"names": {names}}}}}}}}}'
        shard = shard.replace_schema_metadata({"huggingface": about.replace("'", '"')})
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(shard, name, **options)
