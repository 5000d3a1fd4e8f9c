# A chain of shops, each with its own PostgreSQL database.
#   STORES_PASSWORD=… ERP_PASSWORD=… headrace apply -f examples/shops.yaml
groups:
  analysts: {description: Write and run queries}
  managers: {description: Run saved sources}

connections:
  stores:
    type: postgres
    host: oslo.stores.example
    database: shop
    user: reader
    password: ${STORES_PASSWORD}
    tls: verify-full
    allowed_hosts: ["*.stores.example"]
    groups: {analysts: query, managers: view}
  erp:
    type: mysql
    host: erp.example
    port: 3306
    database: ledger
    user: reader
    password: ${ERP_PASSWORD}
    tls: verify-full
    groups: {analysts: query}

locations:
  oslo:
    properties: {db_host: oslo.stores.example, store_id: 17, country: NO}
  malmo:
    description: Malmö, by the station
    properties: {db_host: malmo.stores.example, store_id: 00501, country: SE}

library:
  variables:
    vat-rate: {type: decimal, value: 0.250}
  sources:
    daily-sales:
      connection: stores
      query: |
        select sku, qty, status, price * {{ vars.vat-rate }} as vat
        from sales
        where day = {{ day }}
      parameters:
        day: {type: date, default: yesterday}
      collection:
        locations: {property: db_host, label_property: store_id}
      normalise:
        - {op: trim, column: sku}
      filters:
        - exclude: {column: status, op: eq, value: void}

checks:
  tills-against-ledger:
    sources:
      tills: {copy_of: library/daily-sales}
      ledger:
        connection: erp
        query: select store_id, sku, qty from postings where day = {{ day }}
        parameters:
          day: {type: date, default: yesterday}
        normalise:
          - {op: rename, column: store_id, to: _source}
    compare:
      keys: [_source, sku]
      values: [{column: qty, aggregate: sum}]
