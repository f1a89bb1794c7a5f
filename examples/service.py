"""A grading route. Serve it with: uvicorn service:app"""

import os
from typing import Annotated

from fastapi import Body, FastAPI, HTTPException

import ordfast

app = FastAPI()
grader = ordfast.load(os.environ.get("MODEL") or "builtin:sharpness-v1")


@app.post("/grade")
def grade(image: Annotated[bytes, Body(media_type="application/octet-stream")]):
    # A plain `def` runs on FastAPI's threads, which all share the one grader.
    try:
        return grader.predict(image)[0].to_dict()
    except ordfast.InputError as error:
        raise HTTPException(422, {"error": str(error), "error_code": error.code}) from error
