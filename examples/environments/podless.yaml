name: shop
values:
  version: "1.29"
apply:
  target: staging
clusters:
  staging:
    eks: { name: shop-staging, region: us-east-1 }
  prod:
    eks: { name: shop-prod, region: us-east-1 }
    apply: { target: prod }
    values: { version: "1.28" }
