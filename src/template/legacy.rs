//! OpenShift 3 served its own kinds as plain `v1`, and old templates still say so.

/// The group and version that OpenShift serves a former `v1` kind under.
pub fn api_version(kind: &str) -> Option<&'static str> {
    Some(match kind {
        "DeploymentConfig" => "apps.openshift.io/v1",
        "ClusterRole" | "ClusterRoleBinding" | "Role" | "RoleBinding" | "RoleBindingRestriction" => {
            "authorization.openshift.io/v1"
        }
        "Build" | "BuildConfig" => "build.openshift.io/v1",
        "Image" | "ImageSignature" | "ImageStream" | "ImageStreamImage" | "ImageStreamImport"
        | "ImageStreamMapping" | "ImageStreamTag" => "image.openshift.io/v1",
        "ClusterNetwork" | "EgressNetworkPolicy" | "HostSubnet" | "NetNamespace" => "network.openshift.io/v1",
        "OAuthAccessToken" | "OAuthAuthorizeToken" | "OAuthClient" | "OAuthClientAuthorization" => {
            "oauth.openshift.io/v1"
        }
        "Project" | "ProjectRequest" => "project.openshift.io/v1",
        "AppliedClusterResourceQuota" | "ClusterResourceQuota" => "quota.openshift.io/v1",
        "Route" => "route.openshift.io/v1",
        "SecurityContextConstraints" => "security.openshift.io/v1",
        "Template" => "template.openshift.io/v1",
        "Group" | "Identity" | "User" | "UserIdentityMapping" => "user.openshift.io/v1",
        _ => return None,
    })
}
