"""Grade a pandas column of paths. A path that is repeated or unreadable still gets its own row."""

import pandas

import ordfast

photos = pandas.DataFrame({"path": ["samples/rings-sharp.jpg", "gone.jpg"]}, index=[7, 3])
rows = ordfast.predict(photos["path"], on_error="record").to_pandas()
photos = photos.join(rows[["grade", "score", "error_code"]].set_axis(photos.index))
print(photos)
