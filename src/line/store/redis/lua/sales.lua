-- Reads a page of the sales stream.
-- KEYS[1]  the stream
-- ARGV[1]  the id after which to start
-- Reply    [Sale]

local sales = list()
for i, entry in ipairs(redis.call("XRANGE", KEYS[1], "(" .. ARGV[1], "+", "COUNT", BATCH)) do
  local sale = { id = entry[1] }
  for field = 1, #entry[2], 2 do
    sale[entry[2][field]] = entry[2][field + 1]
  end
  sale.items = tonumber(sale.items)
  sales[i] = sale
end
return encode(sales)
