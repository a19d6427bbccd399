-- Arguments and replies are JSON. cjson reads numbers exactly but writes only 14 digits, which would
-- ruin a time in microseconds, so replies are written here.

local format = string.format

-- Marks a table as a list, so that it is written as one when empty.
local LIST = {}
local function list()
  return setmetatable({}, LIST)
end

---@param value any
---@return string
local function encode(value)
  if type(value) == "number" then
    return format(value % 1 == 0 and "%d" or "%.17g", value)
  elseif type(value) ~= "table" then
    return cjson.encode(value)
  end
  local parts = {}
  if value[1] ~= nil or getmetatable(value) == LIST then
    for i, item in ipairs(value) do
      parts[i] = encode(item)
    end
    return "[" .. table.concat(parts, ",") .. "]"
  end
  for name, item in pairs(value) do
    parts[#parts + 1] = '"' .. name .. '":' .. encode(item)
  end
  return "{" .. table.concat(parts, ",") .. "}"
end

-- JSON's null decodes to a value that is true in a condition.
---@param value any
local function given(value)
  if value ~= cjson.null then
    return value
  end
end

---@param object table
---@return table
local function without_nulls(object)
  for name, value in pairs(object) do
    object[name] = given(value)
  end
  return object
end
