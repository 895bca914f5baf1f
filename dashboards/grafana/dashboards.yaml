# Grafana provisioning: every dashboard in the folder that compose.yaml mounts.
apiVersion: 1
providers:
  - name: outcry
    folder: Outcry
    type: file
    options:
      path: /etc/outcry/dashboards
