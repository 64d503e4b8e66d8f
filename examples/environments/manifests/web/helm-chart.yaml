helmChart:
  path: ../chart
  releaseName: web
  namespace: shop
