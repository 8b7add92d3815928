from typing import Any

import kopf
from kubernetes import client, config


@kopf.on.create("example.com", "v1", "teams")
def create_role(uid: str, name: str, namespace: str | None, **_: Any) -> None:
    role = f"team:{namespace}:{name}"
    stamp = f"ClusterRole.rbac.authorization.k8s.io//{role}"
    metadata = client.V1ObjectMeta(
        name=role,
        labels={"kube-tether.dev/owner": uid},
        annotations={"kube-tether.dev/stamp": stamp},
    )
    config.load_config()  # type: ignore[no-untyped-call]
    rbac = client.RbacAuthorizationV1Api()
    try:
        rbac.create_cluster_role(client.V1ClusterRole(metadata=metadata))
    except client.ApiException as error:
        if error.status != 409:  # An earlier try has made it.
            raise
