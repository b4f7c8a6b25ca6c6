# Howdah with a shell and its tools, for `howdah mr`, streaming, flows and typed jobs.
# Build it in a folder that holds the Linux build of `howdah`:
#   docker build -f command.Dockerfile -t IMAGE FOLDER
ARG BASE=debian:stable-slim
FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY howdah /usr/local/bin/howdah
USER 65532
