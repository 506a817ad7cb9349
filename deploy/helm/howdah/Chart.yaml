apiVersion: v2
name: howdah
description: A pair of Howdah trackers on PostgreSQL, which start workers as Jobs while tasks wait
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
