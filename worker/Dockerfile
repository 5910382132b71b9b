# Build from the project's root: docker build -f worker/Dockerfile .
FROM python:3.13-slim AS build
ARG EXTRAS=worker
WORKDIR /src
COPY . .
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint constraints.txt ".[$EXTRAS]"

FROM python:3.13-slim
RUN useradd --create-home --uid 10001 memory
COPY --from=build /opt/venv /opt/venv
ENV PATH="/opt/venv/bin:$PATH" PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/memory
EXPOSE 8300
CMD ["memory-store", "worker"]
