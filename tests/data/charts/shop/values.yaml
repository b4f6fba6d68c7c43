image: shop:1
probe: true
till:
  enabled: true
