# A CRD with each keyword that the API server enforces, and an object that fits it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: gadgets.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Gadget, listKind: GadgetList, plural: gadgets, singular: gadget, shortNames: [gd], categories: [all] }
  conversion: { strategy: None }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns: [{ name: Size, type: integer, jsonPath: .spec.size }]
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          x-kubernetes-validations: [{ rule: "!self.metadata.name.startsWith('kube')" }]
          properties:
            metadata: { type: object, properties: { name: { type: string, maxLength: 20 } } }
            status: { type: object, required: [phase], properties: { phase: { type: string } } }
            spec:
              type: object
              required: [size, mode]
              x-kubernetes-validations:
                - { rule: "!has(self.max__dash__size) || self.size <= self.max__dash__size", fieldPath: .size }
                - { rule: "!has(self.__namespace__) || self.__namespace__ != 'a'", message: is reserved }
                - { rule: self.mode == oldSelf.mode }
              properties:
                size: { type: integer, format: int32, minimum: 0, exclusiveMinimum: true }
                max-size: { type: integer, format: int64, maximum: 100, multipleOf: 5 }
                namespace: { type: string }
                ratio: { type: number, minimum: 0.1, maximum: 7.5, exclusiveMaximum: true }
                step: { type: number, multipleOf: 0.1 }
                mode: { type: string, enum: [Fast, Safe], default: Safe }
                enabled: { type: boolean }
                note: { type: string, nullable: true, minLength: 2, maxLength: 4 }
                tier: { type: string, nullable: true, enum: [a, b] }
                code: { type: string, pattern: '(?i)^[[:alpha:]]\pL*\z' }
                word:
                  {
                    type: string,
                    maxLength: 50,
                    x-kubernetes-validations: [{ rule: "self.matches('^[[:lower:]]+$')" }],
                  }
                port:
                  x-kubernetes-int-or-string: true
                  anyOf: [{ type: integer }, { type: string }]
                  x-kubernetes-validations: [{ rule: "type(self) == string ? self != 'a' : self > 0" }]
                anything: { x-kubernetes-preserve-unknown-fields: true }
                open: { type: object, additionalProperties: true }
                loose:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: { strict: { type: object, properties: { a: { type: string } } } }
                looseItems: { type: array, x-kubernetes-preserve-unknown-fields: true, items: { type: object } }
                counts: { type: object, minProperties: 1, maxProperties: 2, additionalProperties: { type: integer } }
                weights: { type: array, items: { type: integer, default: 1 } }
                tags: { type: array, x-kubernetes-list-type: set, minItems: 1, maxItems: 3, items: { type: string } }
                ports:
                  type: array
                  maxItems: 5
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, protocol]
                  x-kubernetes-validations: [{ rule: "self.all(a, self.exists_one(b, a.port == b.port))" }]
                  items:
                    type: object
                    required: [port]
                    properties: { port: { type: integer }, protocol: { type: string, default: TCP } }
                source:
                  type: object
                  properties: { git: { type: string }, image: { type: string }, tag: { type: string } }
                  oneOf: [{ required: [git] }, { required: [image] }]
                  not: { required: [git, tag] }
                  allOf: [{ properties: { git: { minLength: 3 } } }]
                address: { type: string, anyOf: [{ format: ipv4 }, { format: ipv6 }] }
                template:
                  { type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true }
                formats:
                  type: object
                  properties:
                    byte: { type: string, format: byte }
                    cidr: { type: string, format: cidr }
                    date: { type: string, format: date }
                    time: { type: string, format: date-time }
                    duration: { type: string, format: duration }
                    email: { type: string, format: email }
                    hostname: { type: string, format: hostname }
                    mac: { type: string, format: mac }
                    uri: { type: string, format: uri }
                    uuid: { type: string, format: uuid4 }
                    other: { type: string, format: made-up }
---
apiVersion: example.com/v1
kind: Gadget
metadata: { name: one, labels: { a: b } }
status: { phase: Ready }
spec:
  size: 2
  max-size: 10
  namespace: shop
  ratio: 0.3
  step: 0.3
  mode: Fast
  enabled: true
  note: 😀😀😀
  tier: a
  code: Aé
  word: abc
  port: 80
  anything: [1, { a: null }]
  open: { a: 1, b: [2] }
  loose: { other: { a: 1 }, strict: { a: b } }
  looseItems: [{ a: { b: 1 } }]
  counts: { a: 1, b.c: 2 }
  weights: [2, null]
  tags: [a, b]
  ports: [{ port: 80 }, { port: 53, protocol: UDP }]
  source: { git: main }
  address: "::1"
  template: { apiVersion: v1, kind: Pod, metadata: { name: A_b, namespace: shop, labels: { a: b } }, spec: { a: 1 } }
  formats:
    byte: YQ==
    cidr: 10.0.0.0/8
    date: "2024-02-29"
    time: "2025-01-31T09:30:00Z"
    duration: 1h30m
    email: ann@example.com
    hostname: example.com
    mac: "00:11:22:33:44:55"
    uri: https://example.com/a
    uuid: 123e4567-e89b-42d3-a456-426614174000
    other: text
