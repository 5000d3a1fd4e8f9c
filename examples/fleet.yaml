# A mixed fleet as one database, joined with a price list.
#   SHOPS_PASSWORD=… SHOP_007_PASSWORD=… OLD_SHOPS_PASSWORD=… headrace apply -f examples/fleet.yaml
connections:
  shops:
    type: postgres
    host: head-office.shops.example
    database: shop
    user: reader
    password: ${SHOPS_PASSWORD}
    tls: verify-full
    allowed_hosts: ["*.shops.example"]
    logins:
      007:
        user: till
        password: ${SHOP_007_PASSWORD}
  old-shops:
    type: mariadb
    host: bodo.shops.example
    database: shop
    user: reader
    password: ${OLD_SHOPS_PASSWORD}
    tls: verify-full
    allowed_hosts: ["*.shops.example"]
  price-list:
    type: csv
    path: prices.csv

library:
  collections:
    all-shops:
      source: library/shop-list
    pilot-shops:
      hosts:
        - {host: oslo.shops.example, label: 007, tags: {country: no, open: true}}
        - {connection: old-shops, label: Bodø sentrum, tags: {country: no, open: true}}
        - {schema: 2024, label: 1.5, tags: {country: se, open: false}}
      where: {open: true}
  sources:
    revenue:
      inputs:
        sales: {copy_of: library/items-sold}
        prices:
          connection: price-list
          query: select sku, price from data
      query: |
        select sum(s.qty * p.price) as revenue
        from sales s join prices p using (sku)
    items-sold:
      connection: shops
      collection:
        library: all-shops
        where: {country: no}
      combine: true
      query: select sku, sum(qty) as qty from sales group by sku
      queries:
        mariadb: select sku, sum(quantity) as qty from sales group by sku
    shop-list:
      connection: shops
      query: select label, host, schema, connection, country from shops
