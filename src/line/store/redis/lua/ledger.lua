-- Writes a sale down: in the stream that the shop reads, and in every count of it.

local keys = require("keys")
local records = require("records")
local room = require("room")
local rules = require("rules")
local turns = require("turns")

local ledger = {}

---@param id string
---@param items number
---@param details { user: string?, claim_id: string?, order: string? }
---@param turn Turn|false
function ledger.record_sale(id, items, details, turn)
  local line_id = turn and turns.line_of(turn)
  records.count("orders", line_id)
  records.count("items", line_id, items)
  if not rules.stock or room.state.sold < rules.stock then
    redis.call("HSET", keys.counts, "sold_at", string.format("%d", room.now))
  end
  local entry = { "visitor", id, "items", items }
  for _, name in ipairs({ "user", "claim_id", "order" }) do
    if details[name] then
      entry[#entry + 1], entry[#entry + 2] = name, details[name]
    end
  end
  redis.call("XADD", keys.sales, "*", unpack(entry))
  redis.call("HSETNX", keys.buyers, id, details.claim_id or "")
  room.count("sold", items)
  room.note_change()
end

-- A named order's buyer and items. The items are negative once it is cancelled.
---@param receipt string
---@return string?, number?
function ledger.read_placed(receipt)
  local buyer, items = string.match(redis.call("HGET", keys.placed, receipt) or "", "(%S+) (%S+)")
  return buyer, items and tonumber(items)
end

---@param receipt string
---@param buyer string
---@param items number
function ledger.write_placed(receipt, buyer, items)
  redis.call("HSET", keys.placed, receipt, string.format("%s %d", buyer, items))
end

return ledger
