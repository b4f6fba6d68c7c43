name: kubelet-scraping-is-set-and-removed
description: The provider sets kubeletScraping on the OperatorConfig. When its block is deleted, so is the field.
tags: [terraform]
steps:
  # As much of Managed Prometheus as this needs.
  - apply:
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: { name: operatorconfigs.monitoring.googleapis.com }
        spec:
          group: monitoring.googleapis.com
          scope: Namespaced
          names: { kind: OperatorConfig, plural: operatorconfigs }
          versions:
            - name: v1
              served: true
              storage: true
              schema:
                openAPIV3Schema:
                  type: object
                  properties:
                    collection:
                      type: object
                      properties:
                        externalLabels: { type: object, additionalProperties: { type: string } }
                        kubeletScraping: { type: object, required: [interval], properties: { interval: { type: string } } }
      - { apiVersion: v1, kind: Namespace, metadata: { name: gmp-public } }
      - &config
        apiVersion: monitoring.googleapis.com/v1
        kind: OperatorConfig
        metadata: { name: config, namespace: gmp-public }
        collection: { externalLabels: { cluster: test } }
  - terraform:
      action: apply
      config: |
        resource "kubesync_operator_config" "this" {
          collection {
            external_labels = { team = "shop" }
            kubelet_scraping { interval = "30s" }
          }
        }
  - expect: { <<: *config, collection: { kubeletScraping: { interval: 30s } } }
  - terraform:
      action: apply
      config: |
        resource "kubesync_operator_config" "this" {
          collection {
            external_labels = { team = "shop" }
          }
        }
  - expect: { <<: *config, collection: { kubeletScraping: null, externalLabels: { cluster: test, team: shop } } }
