# Targets: cpu (the default) and cuda. BASE_IMAGE needs Python 3.11 or newer as `python3`, with venv.
ARG BASE_IMAGE=docker.io/library/python:3.11.13-slim-bookworm

FROM ${BASE_IMAGE} AS dependencies
# Further extras of pyproject.toml, separated by commas: gcs, azure.
ARG EXTRAS=""
ENV PIP_CONSTRAINT=/source/constraints.txt PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# The package is installed empty first, so that a change to the code rebuilds only the last layer.
COPY pyproject.toml constraints.txt ./
RUN python3 -m venv /opt/llr \
    && mkdir jobs && touch README.md \
    && /opt/llr/bin/pip install ".[morphology${EXTRAS:+,$EXTRAS}]" \
    && /opt/llr/bin/pip uninstall --yes galaxy-llr

# TensorFlow takes CUDA from wheels. The node supplies only the driver.
FROM dependencies AS cuda-dependencies
RUN /opt/llr/bin/pip install ".[cuda]" && /opt/llr/bin/pip uninstall --yes galaxy-llr

FROM dependencies AS package
COPY README.md ./
COPY llrcore llrcore
COPY jobs jobs
RUN /opt/llr/bin/pip install --no-deps --prefix /package .

FROM ${BASE_IMAGE} AS runtime
LABEL org.opencontainers.image.title="galaxy-llr"
# Keras and Matplotlib write under HOME. Nothing else but /tmp needs to be writable.
ENV PATH=/opt/llr/bin:$PATH HOME=/tmp USER=llr PYTHONUNBUFFERED=1
WORKDIR /tmp
USER 10001:10001
ENTRYPOINT ["llr"]
CMD ["--help"]

FROM runtime AS cuda
# GKE mounts the driver under /usr/local/nvidia.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
COPY --from=cuda-dependencies /opt/llr /opt/llr
COPY --from=package /package /opt/llr

FROM runtime AS cpu
COPY --from=dependencies /opt/llr /opt/llr
COPY --from=package /package /opt/llr
