# Build from the repository's root: docker build -f deploy/Dockerfile --target misstep .
FROM python:3.12-slim AS misstep
RUN useradd --create-home --uid 10001 misstep
RUN --mount=type=bind,target=/source pip install --no-cache-dir '/source[cluster]'
USER misstep
ENV MISSTEP_HOST=0.0.0.0
# The embedding model is fetched now, so that containers need no network for it.
RUN python -c "from misstep_analysis.embedding import load_embedder as load; \
from misstep_api.settings import Settings; \
assert load(Settings().embedding_model).available()"
EXPOSE 4318
ENTRYPOINT ["misstep"]
CMD ["serve"]

# Airflow's dependencies clash with Misstep's, so Misstep has an environment of its own here.
FROM apache/airflow:3.3.2 AS airflow
RUN --mount=type=bind,target=/source python -m venv /home/airflow/misstep \
    && PIP_USER=false /home/airflow/misstep/bin/pip install --no-cache-dir '/source[cluster]'
COPY dags/ /opt/airflow/dags/
ENV MISSTEP_COMMAND=/home/airflow/misstep/bin/misstep
