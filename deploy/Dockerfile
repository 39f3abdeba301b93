# From the repository's root: docker build -f deploy/Dockerfile -t callboard .

ARG RUST_IMAGE=rust:1.95-slim-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /built && strip /built/bin/callboard

FROM ${BASE_IMAGE}
# What QA builds and tests projects with. Rust projects need `cargo` here too, which triples the image's size.
ARG TOOLCHAINS="python3 python3-venv nodejs"
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git tini ${TOOLCHAINS} \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && useradd --uid 10001 --create-home --home-dir /data callboard
COPY --from=build /built/bin/callboard /usr/local/bin/
USER 10001:10001
WORKDIR /data
ENV CALLBOARD_HOME=/data
# tini reaps what a sandboxed command leaves behind.
ENTRYPOINT ["tini", "--", "callboard"]
