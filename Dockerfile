FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# Without the default feature, the image has no code that downloads or starts other programs for a demo.
RUN cargo build --release --locked --no-default-features --features cli --bin tether

FROM gcr.io/distroless/cc-debian12:nonroot
LABEL org.opencontainers.image.title="kube-tether" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /source/target/release/tether /usr/local/bin/tether
COPY LICENSE /usr/share/doc/kube-tether/LICENSE
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tether"]
