# One image for all five services. Build it from the project's root:
#   docker build -f deploy/Dockerfile -t headrace .
# For the makers' database clients too, add: --build-arg EXTRAS=drivers

FROM node:22-bookworm-slim AS node

FROM python:3.12-slim-bookworm AS build
ARG EXTRAS=""
# The package's build makes the console when it finds npm.
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
WORKDIR /source
COPY . .
RUN python -m venv /opt/headrace \
 && /opt/headrace/bin/pip install --no-cache-dir --constraint requirements.lock ".[avro,otel,protobuf,ssh${EXTRAS:+,$EXTRAS}]"

FROM python:3.12-slim-bookworm
# SQL Server's client needs libltdl7.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends libltdl7 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home headrace \
 && install --directory --owner headrace /data /data/files
COPY --from=build /opt/headrace /opt/headrace
ENV PATH=/opt/headrace/bin:$PATH HEADRACE_DATA_DIR=/data
USER 10001
WORKDIR /data
EXPOSE 8080
CMD ["headrace", "serve", "--host", "0.0.0.0"]
