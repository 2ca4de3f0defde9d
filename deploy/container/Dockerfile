# From the top of the source: docker build -f deploy/container/Dockerfile -t outbox-relay .
FROM debian:12-slim AS build
WORKDIR /source
COPY tests/support/install-packages tests/support/
RUN tests/support/install-packages build deb
COPY . .
RUN make deb

FROM debian:12-slim
RUN --mount=from=build,source=/source/build,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends systemd-standalone-sysusers /packages/outbox-relay_*.deb \
    && rm -rf /var/lib/apt/lists/*
# A number, so that Kubernetes can tell that it is not root.
USER 65534:65534
ENV OUTBOX_HTTP_LISTEN=:9788 OUTBOX_LOG_FORMAT=json
EXPOSE 9788
ENTRYPOINT ["outbox-relay"]
CMD ["run"]
