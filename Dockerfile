# One image for the app, the scheduler and every other command. See docs/deployment.md.
FROM python:3.11-slim-bookworm AS wheel
WORKDIR /source
COPY pyproject.toml README.md ./
COPY app app
COPY cypher cypher
COPY graph graph
COPY ml ml
COPY ridegraph ridegraph
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel .

FROM python:3.11-slim-bookworm
# libgomp is for LightGBM; curl is for the app's health check and for --on-failure.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl libgomp1 \
    && rm -rf /var/lib/apt/lists/*

# The libraries come first, so that a change to the source does not fetch them again.
WORKDIR /install
COPY pyproject.toml constraints.txt ./
ARG TORCH_INDEX_URL=
RUN if [ -n "$TORCH_INDEX_URL" ]; then \
      pip install --no-cache-dir --constraint constraints.txt --no-deps --index-url "$TORCH_INDEX_URL" torch; \
    fi \
    && python -c "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']; print(*p['dependencies'], *p['optional-dependencies']['postgres'], sep='\n')" > requirements.txt \
    && pip install --no-cache-dir --constraint constraints.txt --requirement requirements.txt
COPY --from=wheel /wheel ./
RUN pip install --no-cache-dir --no-deps ./*.whl

# A new volume takes its owner from the folder that it is mounted on.
ARG USER_ID=1000
RUN useradd --no-log-init --create-home --uid "$USER_ID" ridegraph \
    && install --directory --owner ridegraph --group ridegraph /data/workspace /data/inbox
USER ridegraph
WORKDIR /home/ridegraph
ENV RIDEGRAPH_WORKSPACE=/data/workspace
EXPOSE 8501
ENTRYPOINT ["ridegraph"]
CMD ["--help"]
