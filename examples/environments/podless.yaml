name: shop
values:
  version: "1.29"
apply:
  target: staging
clusters:
  staging:
    eks: { name: shop-staging, region: eu-west-1 }
  prod:
    eks: { name: shop-prod, region: eu-west-1 }
    apply: { target: prod }
    values: { version: "1.28" }
