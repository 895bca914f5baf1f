"""docs/settings.md and compose.yaml agree with `--help`."""

import re
import unittest

import yaml
from repository import MONITORING, ROOT, commands, flags, rows, sections


class Settings(unittest.TestCase):
    maxDiff = None

    def test_the_docs_list_every_flag_with_its_default(self):
        listed = {}
        # A heading names the commands that take the flags under it.
        for heading, text in sections("settings.md").items():
            for command in re.findall(r"`(\w+)`", heading):
                listed.setdefault(command, {}).update({row[0].strip("`"): row[1].replace("`", "") for row in rows(text)})
        self.assertEqual(set(listed), set(commands()))
        for command, documented in listed.items():
            with self.subTest(command):
                self.assertEqual(set(documented), set(flags(command)))
                defaults = {flag: default.replace("`", "") for flag, (_, default) in flags(command).items() if default}
                self.assertEqual({flag: documented[flag] for flag in defaults}, defaults)

    def test_variables_are_named_as_the_docs_say(self):
        for command in commands():
            for flag, (variable, _) in flags(command).items():
                expected = None if command == "demo" else "OUTCRY_" + flag[2:].upper().replace("-", "_")
                self.assertEqual(variable, expected, f"{command} {flag}")

    def test_compose_uses_real_settings_and_every_process_is_scraped(self):
        services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
        ours = {name: service for name, service in services.items() if "build" in service}
        for name, service in ours.items():
            known = flags(service["command"][0])
            self.assertLessEqual({word for word in service["command"] if word.startswith("--")}, set(known), name)
            self.assertLessEqual(set(service["environment"]), {variable for variable, _ in known.values()}, name)
        [job] = yaml.safe_load((MONITORING / "prometheus.yaml").read_text())["scrape_configs"]
        scraped = {target: group["labels"]["component"] for group in job["static_configs"] for target in group["targets"]}
        # One that runs only with its profile would otherwise count as down.
        running = {name: service for name, service in ours.items() if "profiles" not in service}
        self.assertEqual(scraped, {f"{name}:9100": service["command"][0] for name, service in running.items()})
