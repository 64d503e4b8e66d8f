# Serves a folder of examples/: PODLESS_EXAMPLE=tenants npx serverless package
service: ${env:PODLESS_EXAMPLE, 'platform'}

provider:
  name: aws
  runtime: nodejs24.x

plugins:
  - ./dist/lib/aws/plugin/index.js # in a project of your own: podless/plugin

custom:
  podless:
    project: examples/${self:service} # the folder that holds podless.yaml; default: this one

# A function that has no hooks to run costs nothing.
functions:
  validate:
    handler: podless/functions/validate
    events:
      - httpApi: POST /validate/{proxy+}
  mutate:
    handler: podless/functions/mutate
    events:
      - httpApi: POST /mutate/{proxy+}
  convert:
    handler: podless/functions/convert
    events:
      - httpApi: POST /convert/{proxy+}
  wake:
    handler: podless/functions/wake
    events:
      - httpApi: POST /wake/{proxy+}
  page:
    handler: podless/functions/page
    events:
      - httpApi: GET /page/{proxy+}
  reconcile:
    handler: podless/functions/reconcile
    events:
      - schedule: rate(1 minute)
  events:
    handler: podless/functions/events
    events:
      - schedule: rate(1 minute)
  status:
    handler: podless/functions/status
    events:
      - schedule: rate(1 minute)
  audit:
    handler: podless/functions/audit
    events:
      - schedule: rate(1 hour)
