# The same with Python, which must be of your program's version. Add the packages that your functions import.
# Build it in a folder that holds the wheel:
#   docker build -f python.Dockerfile --build-arg BASE=python:3.12-slim -t IMAGE dist
ARG BASE=python:3.13-slim
FROM ${BASE}
RUN --mount=type=bind,target=/wheels pip install --no-cache-dir /wheels/howdah-*.whl
USER 65532
