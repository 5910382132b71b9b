# docker compose up --build --scale worker=3
# docker compose exec server cat key    # the key for http://127.0.0.1:8300
#
# The stores have no passwords and the server has no TLS, so ports are published on loopback only.
name: memory-store

x-service: &service
  build:
    context: .
    dockerfile: worker/Dockerfile
    args:
      EXTRAS: ${IMAGE_EXTRAS:-worker} # worker,onnx for MEMORY_EMBEDDER=onnx
  env_file:
    - path: .env
      required: false
    # Settings in the shell, or in the file of `--env-file`, win over those in .env.
    - path: settings/compose.env
      required: false
  environment: &environment
    # In a container, localhost is the container: set these two only to reach stores elsewhere.
    MEMORY_REDIS_URL: ${MEMORY_REDIS_URL:-redis://redis:6379}
    MEMORY_MONGO_URL: ${MEMORY_MONGO_URL:-mongodb://mongo:27017}
  depends_on:
    redis:
      condition: service_healthy
    mongo:
      condition: service_healthy
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

services:
  redis:
    image: redis:8
    command: ["redis-server", "/usr/local/etc/redis/redis.conf"]
    ports:
      - "127.0.0.1:${REDIS_PORT:-6379}:6379"
    volumes:
      - redis-data:/data
      - ./settings/redis.conf:/usr/local/etc/redis/redis.conf:ro
    healthcheck:
      # redis-cli exits with 0 even when the answer is that Redis is still loading.
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s
      timeout: 3s
      retries: 5
      start_period: 60s
    restart: unless-stopped

  mongo:
    image: mongo:8.0
    command: ["mongod", "--quiet"]
    environment:
      # The image sets rseq=0, with which mongod refuses to start on Linux 6.19 to 7.0.13.
      GLIBC_TUNABLES: glibc.pthread.rseq=1
    ports:
      - "127.0.0.1:${MONGO_PORT:-27017}:27017"
    volumes:
      - mongo-data:/data/db
    healthcheck:
      test: ["CMD", "mongosh", "--quiet", "--eval", "db.adminCommand('ping')"]
      interval: 10s
      timeout: 10s
      retries: 5
      start_period: 60s
    restart: unless-stopped

  # No ports and no container name, so that any number can run.
  worker:
    <<: *service
    command: ["memory-store", "worker"]
    environment:
      <<: *environment
      MEMORY_METRICS_HOST: 0.0.0.0
      MEMORY_METRICS_PORT: "9464"

  # In a container the server must listen beyond loopback, which it does only with a key.
  # If MEMORY_HTTP_KEYS is not set, one is made at the first start and kept in the volume.
  server:
    <<: *service
    command:
      - sh
      - -ec
      - |
        if [ -z "$$MEMORY_HTTP_KEYS" ]; then
          [ -s key ] || (umask 077 && python -c 'import secrets; print(secrets.token_urlsafe(32))' > key)
          export MEMORY_HTTP_KEYS="$$(cat key)"
        fi
        exec memory-store serve
    environment:
      <<: *environment
      MEMORY_HTTP_HOST: 0.0.0.0
      MEMORY_HTTP_PORT: "8300"
    ports:
      - "127.0.0.1:${MEMORY_HTTP_PORT:-8300}:8300"
    volumes:
      - server-home:/home/memory
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as u; u.build_opener(u.ProxyHandler({})).open("http://127.0.0.1:8300/ready", timeout=4)
      interval: 10s
      timeout: 5s
      retries: 3
      start_period: 30s

volumes:
  redis-data:
  mongo-data:
  server-home:
