# Build from the repository's root: docker build -f deploy/Dockerfile --target misstep .
FROM python:3.14-slim AS misstep
RUN useradd --create-home --uid 10001 misstep
RUN --mount=type=bind,target=/source pip install --no-cache-dir '/source[cluster]'
USER misstep
ENV MISSTEP_HOST=0.0.0.0
# Fetched now, so that containers need no network for it.
RUN --mount=type=bind,source=deploy,target=/deploy python /deploy/fetch_model.py
EXPOSE 4318
ENTRYPOINT ["misstep"]
CMD ["serve"]

# Airflow's dependencies clash with Misstep's, so Misstep has an environment of its own here.
FROM apache/airflow:3.4.1-python3.14 AS airflow
RUN --mount=type=bind,target=/source python -m venv /home/airflow/misstep \
    && PIP_USER=false /home/airflow/misstep/bin/pip install --no-cache-dir '/source[cluster]' \
    && /home/airflow/misstep/bin/python /source/deploy/fetch_model.py
COPY dags/ /opt/airflow/dags/
ENV MISSTEP_COMMAND=/home/airflow/misstep/bin/misstep

# MinIO's own images have been withdrawn from Docker Hub. This is the build that the tests run on.
FROM mambaorg/micromamba:2 AS minio
RUN micromamba install --yes --name base --override-channels --channel conda-forge minio-server curl \
    && micromamba clean --all --yes
USER root
RUN install --directory --owner "$MAMBA_USER" /data /data/misstep
USER $MAMBA_USER
ENV PATH=/opt/conda/bin:$PATH
CMD ["minio", "server", "/data"]
