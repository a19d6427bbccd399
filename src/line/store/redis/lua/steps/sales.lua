-- Reads a page of the sales stream.
-- Keys     `sales`
-- ARGV[1]  the id after which to start
-- Reply    [Sale]

local constants = require("constants")
local json = require("json")
local keys = require("keys")

local sales = json.list({})
for i, entry in ipairs(redis.call("XRANGE", keys.sales, "(" .. ARGV[1], "+", "COUNT", constants.BATCH)) do
  local sale = { id = entry[1] }
  for field = 1, #entry[2], 2 do
    sale[entry[2][field]] = entry[2][field + 1]
  end
  sale.items = tonumber(sale.items)
  sales[i] = sale
end
return json.encode(sales)
