-- Arguments and replies are JSON. cjson reads numbers exactly but writes only 14 digits, which would
-- ruin a time in microseconds, so replies are written here.

local json = {}

local format, concat, type, null = string.format, table.concat, type, cjson.null
local LIST = {}

-- Marks a table as a list, so that it is written as one when empty.
---@param items table
---@return table
function json.list(items)
  return setmetatable(items, LIST)
end

---@param value any
---@return string
local function encode(value)
  local kind = type(value)
  if kind == "number" then
    return format(value % 1 == 0 and "%d" or "%.17g", value)
  elseif kind ~= "table" then
    return cjson.encode(value)
  end
  local parts = {}
  if value[1] ~= nil or getmetatable(value) == LIST then
    for i = 1, #value do
      parts[i] = encode(value[i])
    end
    return "[" .. concat(parts, ",") .. "]"
  end
  for name, item in pairs(value) do
    parts[#parts + 1] = '"' .. name .. '":' .. encode(item)
  end
  return "{" .. concat(parts, ",") .. "}"
end
json.encode = encode

-- JSON's null decodes to a value that is true in a condition.
---@param value any
function json.given(value)
  if value ~= null then
    return value
  end
end

---@param object table
---@return table
function json.without_nulls(object)
  for name, value in pairs(object) do
    if value == null then
      object[name] = nil
    end
  end
  return object
end

return json
