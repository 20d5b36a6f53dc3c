ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
RUN python3 -m venv /opt/variate \
    && /opt/variate/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE_IMAGE} AS cpu
COPY --from=build /opt/variate /opt/variate
ENV PATH=/opt/variate/bin:$PATH VARIATE_HOST=0.0.0.0
USER 10001:10001
EXPOSE 8000
CMD ["variate", "serve"]
