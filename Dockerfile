# The `outcry` binary on Debian, run as a user without privileges.
FROM rust:1.100-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --package outcry && cp target/release/outcry /outcry

# It has `sleep`, which the chart's routers run as they stop.
FROM debian:trixie-slim
# For a JWKS URL, for S3, and for rediss://.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /outcry /usr/local/bin/
RUN install --directory --owner 10001 --group 10001 /data
USER 10001:10001
# Nothing outside a container reaches its loopback.
ENV OUTCRY_LISTEN=0.0.0.0:3000 OUTCRY_METRICS_LISTEN=0.0.0.0:9100
EXPOSE 3000 9100 4000/udp
ENTRYPOINT ["outcry"]
CMD ["serve", "--data-dir", "/data/store"]
