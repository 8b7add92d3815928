# Generated from src/install by: TETHER_REGENERATE=1 cargo test --lib generated
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: kube-tether
  name: kube-tether
  namespace: kube-tether
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: kube-tether
      app.kubernetes.io/name: kube-tether
  template:
    metadata:
      labels:
        app.kubernetes.io/component: kube-tether
        app.kubernetes.io/name: kube-tether
    spec:
      containers:
      - args:
        - run
        - --leader-elect
        - --listen
        - "0.0.0.0:8080"
        - --namespace
        - kube-tether
        - --exclude-kind=endpoints
        - --exclude-kind=nodes
        - --exclude-kind=persistentvolumes
        - --exclude-kind=pods
        - --exclude-kind=podtemplates
        - --exclude-kind=replicationcontrollers
        - --exclude-kind=secrets
        - --exclude-kind=controllerrevisions.apps
        - --exclude-kind=replicasets.apps
        - --exclude-kind=ingressclasses.networking.k8s.io
        - --exclude-kind=ipaddresses*.k8s.io
        - --exclude-kind=servicecidrs*.k8s.io
        - --exclude-kind=*.admissionregistration.k8s.io
        - --exclude-kind=*.apiextensions.k8s.io
        - --exclude-kind=*.apiregistration.k8s.io
        - --exclude-kind=*.certificates.k8s.io
        - --exclude-kind=*.coordination.k8s.io
        - --exclude-kind=*.discovery.k8s.io
        - --exclude-kind=*.flowcontrol.apiserver.k8s.io
        - --exclude-kind=*.node.k8s.io
        - --exclude-kind=*.resource.k8s.io
        - --exclude-kind=*.scheduling.k8s.io
        - --exclude-kind=*.storage.k8s.io
        image: ghcr.io/kube-tether/kube-tether:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
            scheme: HTTP
          timeoutSeconds: 5
        name: tether
        ports:
        - containerPort: 8080
          name: http
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
            scheme: HTTP
          timeoutSeconds: 5
        resources:
          limits:
            memory: "512Mi"
          requests:
            cpu: "50m"
            memory: "64Mi"
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: kube-tether
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: kube-tether
            app.kubernetes.io/name: kube-tether
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
