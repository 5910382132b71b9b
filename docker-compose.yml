# docker compose up --build --scale worker=3
#
# The stores have no passwords, so their ports are published on loopback only.
name: memory-store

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
    build:
      context: .
      dockerfile: worker/Dockerfile
    command: ["memory-store", "worker"]
    environment:
      # In a container, localhost is the container: set these two only to reach stores elsewhere.
      MEMORY_REDIS_URL: ${MEMORY_REDIS_URL:-redis://redis:6379}
      MEMORY_MONGO_URL: ${MEMORY_MONGO_URL:-mongodb://mongo:27017}
      # Passed on from the shell or from .env, when set there.
      MEMORY_LLM_MODEL:
      MEMORY_LLM_BASE_URL:
      MEMORY_LLM_API_KEY:
      OPENAI_API_KEY:
    depends_on:
      redis:
        condition: service_healthy
      mongo:
        condition: service_healthy
    init: true
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  redis-data:
  mongo-data:
