# docker compose up                              one server, on 127.0.0.1:8000
# docker compose --profile scale up balancer     replicas behind nginx, on 127.0.0.1:8080
# docker compose --profile gpu up gpu            one server with a GPU, on 127.0.0.1:8000

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # Longer than VARIATE_DRAIN_SECONDS and VARIATE_GRACE_SECONDS together.
  stop_grace_period: 30s
  logging:
    driver: local

x-server: &server
  <<: *confined
  build: .
  environment:
    - VARIATE_API_KEYS
    - VARIATE_BACKEND
    - VARIATE_CORS_ORIGINS
    - VARIATE_WORKERS

services:
  variate:
    <<: *server
    ports: ["127.0.0.1:8000:8000"]

  gpu:
    <<: *server
    profiles: [gpu]
    build:
      context: .
      target: gpu
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      # Start-up compiles the kernels that it checks.
      start_period: 3m
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  replica:
    <<: *server
    profiles: [scale]
    deploy:
      replicas: ${REPLICAS:-2}
      resources:
        # Replicas on one machine would each count all of its memory as their own.
        limits:
          memory: ${REPLICA_MEMORY:-2G}

  balancer:
    <<: *confined
    profiles: [scale]
    image: nginxinc/nginx-unprivileged:1.28-alpine
    entrypoint: [nginx, -p, /tmp, -e, stderr, -c, /etc/nginx/nginx.conf]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      replica:
        condition: service_healthy
