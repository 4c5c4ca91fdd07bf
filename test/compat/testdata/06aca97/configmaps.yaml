# The remembered replicas as the manager of 06aca97 wrote them. Never edit them.
---
{"apiVersion": "v1", "data": {"replicas.json": "{\"version\":1,\"updated\":\"2026-12-25T17:54:05.235407843Z\",\"workloads\":[{\"kind\":\"Deployment\",\"namespace\":\"active\",\"name\":\"web\",\"replicas\":3}]}"}, "kind": "ConfigMap", "metadata": {"labels": {"driftguard.io/instance": "active"}, "name": "driftguard-replicas-active", "namespace": "disaster-system"}}
---
{"apiVersion": "v1", "data": {"replicas.json": "{\"version\":1,\"updated\":\"2026-12-25T17:54:07.914864501Z\",\"workloads\":[{\"kind\":\"Deployment\",\"namespace\":\"broken\",\"name\":\"web\",\"replicas\":3}]}"}, "kind": "ConfigMap", "metadata": {"labels": {"driftguard.io/instance": "broken"}, "name": "driftguard-replicas-broken", "namespace": "disaster-system"}}
---
{"apiVersion": "v1", "data": {"replicas.json": "{\"version\":1,\"updated\":\"2026-12-25T17:54:05.847536481Z\",\"workloads\":[{\"kind\":\"Deployment\",\"namespace\":\"fenced\",\"name\":\"web\",\"replicas\":3}]}"}, "kind": "ConfigMap", "metadata": {"labels": {"driftguard.io/instance": "fenced"}, "name": "driftguard-replicas-fenced", "namespace": "disaster-system"}}
---
{"apiVersion": "v1", "data": {"replicas.json": "{\"version\":1,\"updated\":\"2026-12-25T17:54:03.86847821Z\",\"workloads\":[{\"kind\":\"Deployment\",\"namespace\":\"held\",\"name\":\"web\",\"replicas\":3}]}"}, "kind": "ConfigMap", "metadata": {"labels": {"driftguard.io/instance": "held"}, "name": "driftguard-replicas-held", "namespace": "disaster-system"}}
---
{"apiVersion": "v1", "data": {"replicas.json": "{\"version\":1,\"updated\":\"2026-12-25T17:54:08.545260929Z\",\"workloads\":[{\"kind\":\"Deployment\",\"namespace\":\"moving\",\"name\":\"web\",\"replicas\":3}]}"}, "kind": "ConfigMap", "metadata": {"labels": {"driftguard.io/instance": "moving"}, "name": "driftguard-replicas-moving", "namespace": "disaster-system"}}
---
{"apiVersion": "v1", "data": {"replicas.json": "{\"version\":1,\"updated\":\"2026-12-25T17:54:04.548641864Z\",\"workloads\":[{\"kind\":\"Deployment\",\"namespace\":\"paused\",\"name\":\"web\",\"replicas\":3}]}"}, "kind": "ConfigMap", "metadata": {"labels": {"driftguard.io/instance": "paused"}, "name": "driftguard-replicas-paused", "namespace": "disaster-system"}}
---
{"apiVersion": "v1", "data": {"replicas.json": "{\"version\":1,\"updated\":\"2026-12-25T17:54:03.065399687Z\",\"workloads\":[{\"kind\":\"Deployment\",\"namespace\":\"protected\",\"name\":\"web\",\"replicas\":3}]}"}, "kind": "ConfigMap", "metadata": {"labels": {"driftguard.io/instance": "protected"}, "name": "driftguard-replicas-protected", "namespace": "disaster-system"}}
---
{"apiVersion": "v1", "data": {"replicas.json": "{\"version\":1,\"updated\":\"2026-12-25T17:54:09.157792922Z\",\"workloads\":[{\"kind\":\"Deployment\",\"namespace\":\"returning\",\"name\":\"web\",\"replicas\":3}]}"}, "kind": "ConfigMap", "metadata": {"labels": {"driftguard.io/instance": "returning"}, "name": "driftguard-replicas-returning", "namespace": "disaster-system"}}
---
{"apiVersion": "v1", "data": {"replicas.json": "{\"version\":1,\"updated\":\"2026-12-25T17:54:07.203827732Z\",\"workloads\":[{\"kind\":\"Deployment\",\"namespace\":\"reversed\",\"name\":\"web\",\"replicas\":3}]}"}, "kind": "ConfigMap", "metadata": {"labels": {"driftguard.io/instance": "reversed"}, "name": "driftguard-replicas-reversed", "namespace": "disaster-system"}}
---
{"apiVersion": "v1", "data": {"replicas.json": "{\"version\":1,\"updated\":\"2026-12-25T17:54:06.532734563Z\",\"workloads\":[{\"kind\":\"Deployment\",\"namespace\":\"standby\",\"name\":\"web\",\"replicas\":3}]}"}, "kind": "ConfigMap", "metadata": {"labels": {"driftguard.io/instance": "standby"}, "name": "driftguard-replicas-standby", "namespace": "disaster-system"}}
