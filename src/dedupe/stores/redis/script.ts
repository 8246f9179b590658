/**
 * Runs a batch of operations, each atomic and safe to run twice.
 *
 * KEYS: the keys of all operations, in order.
 * ARGV: one JSON array of strings, which clients send faster than as many arguments. It has for
 * each operation its name, its number of keys, and then
 *   acquire, queue  id leaseMs                 -> 1, or each key's foreign record ("" for none)
 *   renew           id leaseMs                 -> 1 if all keys were held, else 0
 *   settle          id, per key: ttlMs result  -> 1 if all keys were held, else 0
 *   read                                       -> per key: record ("" for none), ms left
 *   forget                                     -> 1
 *   forgetOwned     per key: "|owner|" or ""   -> 1
 * "queue" is an acquire that will wait, so it marks the records in its way. An "l" before a settle's
 * ttlMs says that the ledger has the key too: see Retention.inLedger.
 *
 * An operation that Redis refuses (memory full, read-only) answers with the error's text, and does
 * not stop the others. A long record is sent once however many operations meet it: they answer
 * with "=" and a number n, and the record is the nth item after the last operation's reply.
 *
 * A record is a state letter, then the id "|owner|fingerprint", then "|result" if there is one.
 * States: r is running, w is running with someone waiting, k is kept, l is kept for as long as the
 * ledger has its row. This is a stored format: see docs/contributing/formats.md.
 *
 * There is no "#!lua" line, with which Redis would refuse even releases when its memory is full.
 */
export const SCRIPT: string = `
local call, sub, KEYS, ARGV = redis.call, string.sub, KEYS, cjson.decode(ARGV[1])
local byte, LEDGER_MARK = string.byte, string.byte('l')

-- One read serves the whole batch, and each write updates this copy. unpack fails near 8,000
-- values; a batch has at most 511 keys and those of one more call.
local records, found = {}, KEYS[1] and call('MGET', unpack(KEYS))
for i = 1, #KEYS do records[KEYS[i]] = found[i] end

-- Keys with waiters that this batch has ended and not taken again.
local announce = {}

-- Calling Redis from Lua costs more than a write itself, so writes that expire are buffered, and
-- sent as one MSETEX for each ttl. Two rules make that equal to sending them one by one:
-- 1. The first write with each ttl is sent at once. If Redis refuses it, the error reaches its own
--    operation; if Redis takes it, it takes the rest of this script's writes too.
-- 2. The buffers are flushed before any other command on a key that is in one of them.
local buffers, buffered = {}, {}

-- Says whether it wrote the items, which are keys and records in turn. For two keys it would not pay.
-- Older servers lack MSETEX, and an ACL may forbid it. Trying it would count as an error each time,
-- and enter the ACL log, so we ask first. Asking throws where the command or the function is unknown.
local function setMany(items, ttl)
  if #items <= 4 then return false end
  local known, allowed = pcall(redis.acl_check_cmd, 'MSETEX', 1, items[1], '')
  if not (known and allowed) then return false end
  local size = #items
  items[size + 1], items[size + 2] = 'PX', ttl
  return redis.pcall('MSETEX', size / 2, unpack(items)) == 1
end

local function flush()
  for ttl, items in pairs(buffers) do
    local size = #items
    if not setMany(items, ttl) then
      for i = 1, size, 2 do call('SET', items[i], items[i + 1], 'PX', ttl) end
    end
  end
  buffers, buffered = {}, {}
end

local function callOn(command, key, ...)
  if buffered[key] then flush() end
  return call(command, key, ...)
end

local function setExpiring(key, record, ttl)
  if buffered[key] then flush() end
  local items = buffers[ttl]
  if items then
    local size = #items
    items[size + 1], items[size + 2], buffered[key] = key, record, true
  else
    call('SET', key, record, 'PX', ttl)
    buffers[ttl] = {}
  end
end

-- A record as it enters a reply: itself, or if it is long, a reference to its one copy.
local long, numbers = {}, {}
local function inReply(record)
  if #record <= 1024 then return record end
  if not numbers[record] then
    long[#long + 1] = record
    numbers[record] = #long
  end
  return '=' .. numbers[record]
end

local function isRunning(record, id)
  return record and #record == #id + 1 and (record == 'r' .. id or record == 'w' .. id)
end

local function acquire(first, last, at, name)
  local id, blocked = ARGV[at], false
  for i = first, last do
    local record = records[KEYS[i]]
    if record and not isRunning(record, id) then blocked = true end
  end
  if blocked then
    local reply = {}
    for i = first, last do
      local key = KEYS[i]
      local record = records[key]
      if not record or isRunning(record, id) then
        record = ''
      elseif name == 'queue' and sub(record, 1, 1) == 'r' then
        -- If Redis refuses the mark, the waiter finds out by polling.
        pcall(callOn, 'SETRANGE', key, 0, 'w')
        records[key] = 'w' .. sub(record, 2)
      end
      reply[#reply + 1] = inReply(record)
    end
    return reply
  end
  local running = 'r' .. id
  for i = first, last do
    local key = KEYS[i]
    -- A key that changes hands within the batch passes its waiters on to the new holder.
    local record = records[key] or (announce[key] and 'w' .. id) or running
    setExpiring(key, record, ARGV[at + 1])
    records[key] = record
    -- Tested first, since in Lua 5.1 assigning nil to an absent key grows the table.
    if announce[key] then announce[key] = nil end
  end
  return 1
end

local function renew(first, last, at)
  local held = 1
  for i = first, last do
    if isRunning(records[KEYS[i]], ARGV[at]) then callOn('PEXPIRE', KEYS[i], ARGV[at + 1]) else held = 0 end
  end
  return held
end

local function settle(first, last, at)
  local id, held = ARGV[at], 1
  local running = 'r' .. id
  for i = first, last do
    local key = KEYS[i]
    local record, ttl, result = records[key], ARGV[at + 1], ARGV[at + 2]
    local ours, inLedger = record == running or isRunning(record, id), byte(ttl) == LEDGER_MARK
    at = at + 2
    if inLedger then ttl = sub(ttl, 2) end
    if ours or not (record or inLedger) then
      local kept = ttl ~= '0' and (inLedger and ttl == 'Infinity' and 'l' or 'k') .. id .. result
      if not kept then
        if ours then callOn('DEL', key) end
      elseif ttl == 'Infinity' then
        callOn('SET', key, kept)
      else
        setExpiring(key, kept, ttl)
      end
      records[key] = kept
      if not ours then held = 0 elseif record ~= running then announce[key] = true end
    elseif not record or sub(record, 2, #id + 1) ~= id then
      held = 0
    end
  end
  return held
end

local function read(first, last)
  local reply = {}
  for i = first, last do
    local record = records[KEYS[i]]
    reply[#reply + 1] = inReply(record or '')
    reply[#reply + 1] = record and callOn('PTTL', KEYS[i]) or 0
  end
  return reply
end

local function forget(first, last, at, name)
  for i = first, last do
    local record, owner = records[KEYS[i]], name == 'forgetOwned' and ARGV[at + i - first]
    local kept = record and sub(record, 1, 1) ~= 'r' and sub(record, 1, 1) ~= 'w'
    if kept and (not owner or (owner ~= '' and sub(record, 2, #owner + 1) == owner)) then
      callOn('DEL', KEYS[i])
      records[KEYS[i]] = false
    end
  end
  return 1
end

local replies, first, at = {}, 1, 1
while at <= #ARGV do
  local name, count = ARGV[at], tonumber(ARGV[at + 1])
  local operation, width = acquire, 2
  if name == 'settle' then operation, width = settle, 1 + 2 * count
  elseif name == 'renew' then operation = renew
  elseif name == 'read' then operation, width = read, 0
  elseif name == 'forget' then operation, width = forget, 0
  elseif name == 'forgetOwned' then operation, width = forget, count end
  local ok, reply = pcall(operation, first, first + count - 1, at + 2, name)
  if not ok then reply = type(reply) == 'table' and reply.err or tostring(reply) end
  replies[#replies + 1] = reply
  first, at = first + count, at + 2 + width
end
flush()

for i = 1, #long do replies[#replies + 1] = long[i] end

-- An ACL may forbid PUBLISH. Waiters then find out by polling.
for key in pairs(announce) do redis.pcall('PUBLISH', key, '') end
return replies
`;
