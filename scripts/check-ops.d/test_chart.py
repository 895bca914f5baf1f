"""The chart renders valid objects from good values, and refuses bad ones."""

import json
import re
import tempfile
import unittest
from pathlib import Path

import yaml
from processes import Failure, output
from repository import ALERTS, CHART, DASHBOARDS, ROOT, SAMPLES, flags, of_kind, pod_templates, render, values_file

MALFORMED = {
    "mode": "single",
    "replicas": 3,
    "router.replica": 3,
    "node.autoscaling": {},
    "node.cpus": 1.5,
    "router.cpus": "500m",
    "node.memory": "8GB",
    "shards": 257,
    "keyspace": "my-shop",
    "logLevel": "verbose",
    "secrets.jwt": "a secret in place of its name",
    "redis.nodes": ["redis://:password@redis:6379"],
    "scylla.nodes": "scylla:9042",
    "clients.idleTimeout": "soon",
    "clients.allowOrigins": ["shop.example.com"],
    "podSecurityContext.runAsUser": 0,
    "monitoring.serviceMonitor.interval": "5m",
    "telegram.publicUrl": "http://example.com/",
}
S3_CLIENT = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_ENDPOINT", "AWS_ALLOW_HTTP"}
BRIDGE = {"secrets.botToken.name": "bot", "telegram.publicUrl": "https://example.com/"}
# Each with the value that the message must name.
INCOMPLETE = [
    ({"image.repository": ""}, "image.repository"),
    ({"secrets.cluster.name": ""}, "secrets.cluster.name"),
    ({"secrets.jwt.name": ""}, "secrets.jwt.name"),
    ({"redis.nodes": []}, "redis.nodes"),
    ({"scylla.nodes": []}, "scylla.nodes"),
    ({"scylla.user": "outcry"}, "secrets.scyllaPassword.name"),
    ({"secrets.jwks.name": "keys", "clients.jwksUrl": "https://example.com/keys"}, "not both"),
    ({"archive.keepJournal": "7d"}, "archive.url"),
    ({"secrets.archiveKey.name": "archive"}, "secrets.archiveKeyId.name"),
    ({"router.replicas": 11}, "maxReplicas"),
    ({"ingress.enabled": True}, "ingress.host"),
    ({"httpRoute.enabled": True, "httpRoute.host": "example.com"}, "httpRoute.parentRefs"),
    ({"httpRoute.enabled": True, "httpRoute.parentRefs": [{"name": "public"}]}, "httpRoute.host"),
    ({"secrets.redisKey.name": "client"}, "secrets.redisCert.name"),
    ({"secrets.scyllaCert.name": "client"}, "secrets.scyllaCa.name"),
    ({"secrets.botToken.name": "bot"}, "telegram.publicUrl"),
    (BRIDGE | {"secrets.jwt.name": "", "secrets.jwks.name": "keys"}, "secrets.jwt.name"),
    (BRIDGE | {"clients.jwtIssuer": "shop"}, "clients.jwtIssuer"),
    ({"monitoring.rules.enabled": True}, "monitoring.serviceMonitor"),
]


class Chart(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.rendered = {sample: render(sample) for sample in SAMPLES}

    def test_each_sample_passes_lint_and_strict_validation(self):
        for sample, objects in self.rendered.items():
            with self.subTest(sample):
                output("helm", "lint", "--strict", CHART, "--values", values_file(sample))
                (self.home / "objects.yaml").write_text(yaml.safe_dump_all(objects))
                report = output("kubernetes-validate", "--strict", self.home / "objects.yaml")
                # It only warns of a kind that it does not know, as it does not the Prometheus Operator's and Gateway API's.
                unknown = of_kind(objects, "ServiceMonitor", "PrometheusRule", "HTTPRoute")
                self.assertEqual(report.count(" passed "), len(objects) - len(unknown), report)

    def test_the_schema_refuses_malformed_values(self):
        for path, value in MALFORMED.items():
            with self.subTest(path), self.assertRaisesRegex(Failure, f"(?s)schema.*{path.split('.')[-1]}"):
                render("cluster", {path: value})

    def test_missing_and_contradictory_values_are_named(self):
        for overrides, named in INCOMPLETE:
            with self.subTest(named), self.assertRaisesRegex(Failure, re.escape(named)):
                render("cluster", overrides)

    def test_pods_get_only_variables_that_their_command_reads(self):
        for sample, objects in self.rendered.items():
            for command, template in pod_templates(objects).items():
                with self.subTest(sample, command=command):
                    given = {variable["name"] for variable in template["spec"]["containers"][0]["env"]}
                    self.assertEqual(given - {variable for variable, _ in flags(command).values()} - {"POD_IP"} - S3_CLIENT, set())
                    self.assertIs(template["spec"]["enableServiceLinks"], False)

    def test_services_reach_ports_of_the_pods_that_they_select(self):
        for sample, objects in self.rendered.items():
            for service in of_kind(objects, "Service"):
                selector, templates = service["spec"]["selector"].items(), pod_templates(objects).values()
                selected = (pod["spec"] for pod in templates if selector <= pod["metadata"]["labels"].items())
                ports = {(port["name"], port["protocol"]) for pod in selected for port in pod["containers"][0]["ports"]}
                for port in service["spec"]["ports"]:
                    self.assertIn((port["targetPort"], port["protocol"]), ports, sample)

    def test_the_route_leads_to_the_services_port_for_websockets(self):
        objects = render("production", {"service.port": 8080})
        [route], services = of_kind(objects, "HTTPRoute"), of_kind(objects, "Service")
        [backend] = route["spec"]["rules"][0]["backendRefs"]
        [[port]] = (service["spec"]["ports"] for service in services if service["metadata"]["name"] == backend["name"])
        self.assertEqual((backend["port"], port["port"], port["appProtocol"]), (8080, 8080, "kubernetes.io/ws"))

    def test_the_bridge_is_routed_to_and_reaches_the_api(self):
        objects = render("production", BRIDGE | {"secrets.jwt.name": "outcry", "service.port": 8080})
        [route] = of_kind(objects, "HTTPRoute")
        backends = {rule["matches"][0]["path"]["value"]: rule["backendRefs"][0] for rule in route["spec"]["rules"]}
        services = {service["metadata"]["name"]: service["spec"] for service in of_kind(objects, "Service")}
        self.assertEqual(services[backends["/telegram"]["name"]]["selector"]["app.kubernetes.io/component"], "telegram")
        given = {
            command: {it["name"]: it.get("value") for it in template["spec"]["containers"][0]["env"]}
            for command, template in pod_templates(objects).items()
        }
        self.assertEqual(given["telegram"]["OUTCRY_URL"], "http://{name}:{port}".format(**backends["/"]))
        self.assertEqual(given["router"]["OUTCRY_ALLOW_ORIGIN"], "https://shop.example.com,https://web.telegram.org")
        self.assertEqual([command for command in given if "OUTCRY_BOT_TOKEN" in given[command]], ["telegram"])
        self.assertEqual(S3_CLIENT & set(given["telegram"]), set())

    def test_a_key_is_a_file_that_only_the_pods_which_use_it_get(self):
        for command, keys in [("router", {"REDIS"}), ("node", {"REDIS", "SCYLLA"})]:
            pod = pod_templates(self.rendered["production"])[command]["spec"]
            given = {it["name"]: it["value"] for it in pod["containers"][0]["env"] if it["name"].endswith("_TLS_KEY")}
            items = (source["secret"]["items"][0] for source in pod["volumes"][0]["projected"]["sources"])
            mounted = {f"/etc/outcry/{item['path']}" for item in items if item["key"] == "tls.key"}
            self.assertEqual((set(given), set(given.values())), ({f"OUTCRY_{key}_TLS_KEY" for key in keys}, mounted))

    def test_a_kubernetes_that_ignores_the_pause_between_nodes_is_refused(self):
        template = "helm", "template", CHART, "--values", values_file("cluster"), "--kube-version"
        output(*template, "v1.34.1-gke.100")
        with self.assertRaisesRegex(Failure, "kubeVersion"):
            output(*template, "v1.33.9")

    def test_long_release_names_fit_and_stay_apart(self):
        releases = (render("cluster", release="x" * 52 + last) for last in "ab")
        names = [of_kind(objects, "StatefulSet")[0]["metadata"]["name"] for objects in releases]
        self.assertEqual(len(set(names)), 2)
        # A StatefulSet puts 11 more characters into a label of at most 63.
        self.assertLessEqual(max(map(len, names)), 52)

    def test_the_packaged_chart_carries_the_dashboards_and_alerts(self):
        output("helm", "package", CHART, "--destination", self.home)
        objects = render("production", chart=next(self.home.glob("outcry-*.tgz")))
        [config_map], [rules] = of_kind(objects, "ConfigMap"), of_kind(objects, "PrometheusRule")
        carried = {name.removeprefix("outcry-"): json.loads(text) for name, text in config_map["data"].items()}
        self.assertEqual(carried, DASHBOARDS)

        (self.home / "rules.yaml").write_text(yaml.safe_dump(rules["spec"]))
        output("promtool", "check", "rules", self.home / "rules.yaml")
        limits, alerts = (group["rules"] for group in rules["spec"]["groups"])
        self.assertEqual([rule["expr"] for rule in limits], ["vector(2 * 2^30)", "vector(8 * 2^30)"])
        self.assertEqual([rule["alert"] for rule in alerts], [rule["alert"] for rule in ALERTS])
        job = of_kind(objects, "ServiceMonitor")[0]["spec"]["endpoints"][0]["relabelings"][0]["replacement"]
        for rule in alerts:
            for selector in re.findall(r"{.*?}", rule["expr"]):
                self.assertIn(f'job="{job}"', selector)

    def test_its_default_tag_is_the_crates_version(self):
        version = re.search(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.M)[1]
        self.assertEqual(yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"], version)
