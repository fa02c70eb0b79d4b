# One plant's gateway. Apply it once for each plant, in a namespace of that plant's name. See docs/deploy.md.

# Not a volumeClaimTemplate, which would give a second replica a volume of its own, and the plant two writers.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gateway
  labels: {app.kubernetes.io/name: safety-gateway}
spec:
  accessModes: [ReadWriteOncePod]
  resources:
    requests: {storage: 20Gi}
---
# Unlike a Deployment, it starts no replacement until the old pod is known to be gone.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gateway
  labels: {app.kubernetes.io/name: safety-gateway}
spec:
  replicas: 1
  serviceName: gateway
  # A restart hands the plant back to its own controls, so a person picks the moment.
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app.kubernetes.io/name: safety-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: safety-gateway}
      annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
    spec:
      # The longest way home at a period of 10 s. It is only a limit: the gateway exits once the plant is home.
      terminationGracePeriodSeconds: 20100
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A node that has lost the control plane may still reach the plant. Leave its gateway running.
      tolerations:
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # or each mount would open the tokens to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: safety-gateway:0.2.0
          ports:
            - {name: https, containerPort: 8480}
          # No limit on the processor: throttling makes ticks late.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # A start may have to compile the shield, and to learn the whole journal again.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 900
          # /healthz asks only whether the control loop turns, so a lost plant restarts nothing.
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
            terminationGracePeriodSeconds: 30  # a loop that has stalled will not take the plant home
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 2
          volumeMounts:
            - {name: state, mountPath: /var/lib/safety-gateway}
            - {name: plant, mountPath: /etc/safety-gateway/plant, readOnly: true}
            - {name: tls, mountPath: /etc/safety-gateway/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: gateway}
        # One folder, because the paths in a plant file are relative to it.
        - name: plant
          projected:
            defaultMode: 288  # 0440
            sources:
              - configMap: {name: plant}
              - secret: {name: plant-keys, optional: true}
        - name: tls
          secret: {secretName: gateway-tls, defaultMode: 288}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
  labels: {app.kubernetes.io/name: safety-gateway}
spec:
  clusterIP: None
  # Operators and Prometheus need the gateway most while it has no plant.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: safety-gateway}
  ports:
    - {name: https, port: 8480, targetPort: https}
---
# /metrics needs no token, so only the plant's own namespace and those labelled as clients may connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
  labels: {app.kubernetes.io/name: safety-gateway}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: safety-gateway}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {safety-gateway/client: "true"}
      ports:
        - {port: https}
