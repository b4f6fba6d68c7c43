# A custom resource that merges like a Deployment, so that one test can run on both.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: anvils.acme.com
spec:
  group: acme.com
  scope: Namespaced
  names: { kind: Anvil, plural: anvils }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
            spec:
              type: object
              properties:
                replicas: { type: integer, default: 1 }
                minReadySeconds: { type: integer }
                selector: { type: object, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-map-type: atomic }
                template:
                  type: object
                  properties:
                    metadata: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    spec:
                      type: object
                      properties:
                        containers:
                          type: array
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys: [name]
                          items:
                            type: object
                            required: [name, image]
                            properties:
                              name: { type: string }
                              image: { type: string }
                              imagePullPolicy: { type: string, default: Always }
                              workingDir: { type: string }
                              args: { type: array, items: { type: string } }
                              securityContext: { type: object, x-kubernetes-preserve-unknown-fields: true }
                              env:
                                type: array
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys: [name]
                                items:
                                  type: object
                                  required: [name]
                                  properties: { name: { type: string }, value: { type: string } }
                              ports:
                                type: array
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys: [containerPort, protocol]
                                items:
                                  type: object
                                  required: [containerPort]
                                  properties:
                                    containerPort: { type: integer }
                                    protocol: { type: string, default: TCP }
                                    name: { type: string }
