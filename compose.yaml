services:
  variate:
    build: .
    ports:
      - "127.0.0.1:8000:8000"
    read_only: true
    restart: unless-stopped
