# The same image as `.ci/release image` makes, for a machine that has Docker and no Rust.
FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN .ci/release files /image

FROM scratch
LABEL org.opencontainers.image.title="kube-tether" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /image /
ENV PATH=/usr/local/bin
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tether"]
