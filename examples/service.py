"""ordfast's routes and page, inside your own application. Serve it with: uvicorn service:app"""

import os

from fastapi import FastAPI

import ordfast
from ordfast.serve import create_app

app = FastAPI()
grader = ordfast.load(os.environ.get("MODEL") or "builtin:sharpness-v1")
app.mount("/grading", create_app(grader, token=os.environ.get("ORDFAST_TOKEN")))
