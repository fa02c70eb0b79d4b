# From the repository's root: docker build -f deploy/Dockerfile -t safety-gateway:0.2.0 .
FROM python:3.11-slim-bookworm AS build
COPY . /src
RUN python -m venv /opt/safety-gateway \
    && /opt/safety-gateway/bin/pip install --no-cache-dir /src

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 gateway \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/safety-gateway --shell /usr/sbin/nologin gateway \
    && install -d -o 10001 -g 10001 -m 0700 /var/lib/safety-gateway
COPY --from=build /opt/safety-gateway /opt/safety-gateway

# The shield's kernels are compiled for the host's processor, and Numba uses only a cache that it can write.
# So they are kept on the volume, and not built into the image.
ENV PATH=/opt/safety-gateway/bin:$PATH \
    NUMBA_CACHE_DIR=/var/lib/safety-gateway/kernels
USER 10001:10001
VOLUME /var/lib/safety-gateway
WORKDIR /var/lib/safety-gateway
EXPOSE 8480

# Process 1 is deaf to a signal that it has no handler for. Without tini, a SIGTERM during start-up would be lost.
ENTRYPOINT ["tini", "--", "gateway"]
CMD ["serve", "/etc/safety-gateway/plant/plant.toml", "--data", "data", "--listen", "0.0.0.0:8480", \
     "--tls-cert", "/etc/safety-gateway/tls/tls.crt", "--tls-key", "/etc/safety-gateway/tls/tls.key"]
