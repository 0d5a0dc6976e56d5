FROM python:3.14-slim-trixie

ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 FACSWEB_DATA_DIR=/data XDG_CACHE_HOME=/data/cache

# pg_dump 17, for the copy that an upgrade makes. It must be no older than the server in compose.yaml.
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-client && rm -rf /var/lib/apt/lists/*

COPY requirements.txt /source/
RUN pip install -r /source/requirements.txt
COPY . /source
RUN pip install --no-deps /source && useradd --create-home facsweb && install -d -m 700 -o facsweb /data

USER facsweb
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["facsweb"]
CMD ["start", "--host", "0.0.0.0"]
