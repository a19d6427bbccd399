-- How every script of a room ends.

-- Saves the state and the records.
---@param json string
local function reply(json)
  local changes = {}
  for name, value in pairs(state) do
    changes[#changes + 1] = name
    changes[#changes + 1] = value
  end
  redis.call("HSET", STATE, unpack(changes))
  records.save()
  return json
end

---@param answer fun(item: table): string
local function reply_to_each(answer)
  local answers = {}
  for i, item in ipairs(input) do
    answers[i] = answer(item)
  end
  return reply("[" .. table.concat(answers, ",") .. "]")
end
