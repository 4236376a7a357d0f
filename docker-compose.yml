# Neo4j, the app and the nightly retrain. Copy .env.example to .env first; see docs/deployment.md.
name: ridegraph

x-service: &service
  restart: unless-stopped
  logging:
    driver: local # rotates

x-neo4j-login: &neo4j-login
  RIDEGRAPH_NEO4J_URI: bolt://neo4j:7687
  RIDEGRAPH_NEO4J_PASSWORD: ${RIDEGRAPH_NEO4J_PASSWORD:?Set it in .env, to 8 or more letters and digits}

x-ridegraph: &ridegraph
  <<: *service
  build:
    context: .
    args:
      USER_ID: ${RIDEGRAPH_USER_ID:-1000}
      TORCH_INDEX_URL: ${RIDEGRAPH_TORCH_INDEX_URL:-}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    neo4j:
      condition: service_healthy

x-scheduler: &scheduler
  <<: *ridegraph
  command:
    - schedule
    - --cron=${RIDEGRAPH_CRON:-30 2 * * *}
    - --timezone=${RIDEGRAPH_TIMEZONE:-}
    - --quiet-days=${RIDEGRAPH_QUIET_DAYS:-3}
    - --encoding=${RIDEGRAPH_ENCODING:-}
    - --inbox=/data/inbox
    - --now
  environment:
    <<: *neo4j-login
    # These may hold a token, which `ps` would show if it were in the command.
    RIDEGRAPH_WEBHOOK: ${RIDEGRAPH_WEBHOOK:-}
    RIDEGRAPH_ON_FAILURE: ${RIDEGRAPH_ON_FAILURE:-}
    RIDEGRAPH_SQL_PASSWORD: ${RIDEGRAPH_SQL_PASSWORD:-}
    RIDEGRAPH_OUT_SQL_PASSWORD: ${RIDEGRAPH_OUT_SQL_PASSWORD:-}
  stop_grace_period: 40s # a running retrain gets 20 s to clean up
  volumes:
    - workspace:/data/workspace
    - type: bind
      source: ${RIDEGRAPH_INBOX:-./inbox}
      target: /data/inbox
      bind:
        create_host_path: false # Docker would make it root's

services:
  neo4j:
    <<: *service
    image: neo4j:5.26-community
    environment:
      NEO4J_AUTH: neo4j/${RIDEGRAPH_NEO4J_PASSWORD:?Set it in .env, to 8 or more letters and digits}
      NEO4J_server_memory_pagecache_size: ${RIDEGRAPH_NEO4J_PAGE_CACHE:-1G}
      NEO4J_server_http_enabled: "false"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_bolt_telemetry_enabled: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: 0.0.0.0/0,::/0
      NEO4J_db_tx__log_rotation_retention__policy: keep_none # old logs would hold people who were forgotten
    ports:
      - 127.0.0.1:${RIDEGRAPH_NEO4J_PORT:-7687}:7687
    volumes:
      - neo4j:/data
    healthcheck:
      test:
        - CMD-SHELL
        - NEO4J_USERNAME=neo4j NEO4J_PASSWORD="$${NEO4J_AUTH#neo4j/}" cypher-shell --address bolt://127.0.0.1:7687 'RETURN 1'
      interval: 20s
      timeout: 20s
      retries: 5
      start_period: 3m
    stop_grace_period: 2m

  app:
    <<: *ridegraph
    command: [app, --address=0.0.0.0, --port=8501, --no-browser]
    environment:
      <<: *neo4j-login
      RIDEGRAPH_APP_PASSWORD: ${RIDEGRAPH_APP_PASSWORD:?Set it in .env, to 12 or more characters}
    ports:
      - 127.0.0.1:${RIDEGRAPH_APP_PORT:-8501}:8501
    volumes:
      - workspace:/data/workspace
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8501/_stcore/health"]
      interval: 30s
      timeout: 10s
      start_period: 1m

  scheduler: *scheduler

  # docker compose --profile gpu up --detach --scale scheduler=0
  scheduler-gpu:
    <<: *scheduler
    profiles: [gpu]
    build:
      context: .
      args:
        USER_ID: ${RIDEGRAPH_USER_ID:-1000}
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

volumes:
  neo4j:
  workspace:
