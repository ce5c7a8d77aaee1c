# From the repository's root: docker build -f deploy/Dockerfile -t cluster-monitor .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY monitor monitor
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home monitor && install -d -o monitor -g monitor /state /data
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
EXPOSE 9464
ENTRYPOINT ["cluster-monitor"]
CMD ["run", "--state", "/state", "--config", "/etc/cluster-monitor/monitor.yaml"]
