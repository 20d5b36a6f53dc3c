ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
RUN python3 -m venv /opt/variate \
    && /opt/variate/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM build AS build-gpu
RUN /opt/variate/bin/pip install --no-cache-dir --constraint constraints.txt '.[gpu]'

FROM ${BASE_IMAGE} AS server
ENV PATH=/opt/variate/bin:$PATH VARIATE_HOST=0.0.0.0 VARIATE_PORT=8000
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=3s --start-period=15s CMD ["python3", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['VARIATE_PORT'])); c.request('GET', '/health/ready'); exit(c.getresponse().status != 200)"]
CMD ["variate", "serve"]

# CUDA's libraries come with the gpu extra, and the driver from the NVIDIA Container Toolkit.
FROM server AS gpu
COPY --from=build-gpu /opt/variate /opt/variate
ENV CUPY_CACHE_DIR=/tmp/cupy

# The last stage is the default.
FROM server AS cpu
COPY --from=build /opt/variate /opt/variate
