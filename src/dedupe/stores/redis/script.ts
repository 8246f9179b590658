/**
 * Runs a batch of operations, each atomic and safe to run twice.
 *
 * KEYS: the keys of all operations, in order.
 * ARGV: one JSON array of strings, which ioredis sends faster than as many arguments. It has for
 * each operation its name, its number of keys, and then
 *   acquire, queue  id leaseMs                 -> 1, or each key's foreign record ("" for none)
 *   renew           id leaseMs                 -> 1 if all keys were held, else 0
 *   settle          id, per key: ttlMs result  -> 1 if all keys were held, else 0
 *   read                                       -> per key: record ("" for none), ms left
 *   forget                                     -> 1
 *   forgetOwned     per key: "|owner|" or ""   -> 1
 * An "l" before a settle's ttlMs says that the ledger has the key too: see Retention.inLedger.
 * An operation that Redis refuses (memory full, read-only) answers with the error's text, and does
 * not stop the others. A long record is sent once however many operations meet it: they answer
 * with "=" and a number n, and the record is the nth item after the last operation's reply.
 *
 * A record is a state letter, then the id "|owner|fingerprint", then "|result" if there is one.
 * States: r is running, w is running with someone waiting, k is kept, l is kept for as long as
 * the ledger has its row. This is a stored format:
 * see docs/formats.md. There is no "#!lua" line, which would block releases when memory is full.
 */
export const SCRIPT: string = `
local call, sub, KEYS, ARGV = redis.call, string.sub, KEYS, cjson.decode(ARGV[1])

-- One read serves the whole batch, and each write keeps it current. unpack fails near 8,000
-- values; a batch has at most 511 keys and those of one more call.
local records, found = {}, KEYS[1] and call('MGET', unpack(KEYS))
for i = 1, #KEYS do records[KEYS[i]] = found[i] end

-- Keys with waiters that this batch has ended and not taken again.
local announce = {}

local long, numbers = {}, {}
local function shown(record)
  if #record <= 1024 then return record end
  if not numbers[record] then
    long[#long + 1] = record
    numbers[record] = #long
  end
  return '=' .. numbers[record]
end

local function isRunning(record, id)
  return record and (record == 'r' .. id or record == 'w' .. id)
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
        redis.pcall('SETRANGE', key, 0, 'w')
        records[key] = 'w' .. sub(record, 2)
      end
      reply[#reply + 1] = shown(record)
    end
    return reply
  end
  for i = first, last do
    local key = KEYS[i]
    local record = records[key] or ((announce[key] and 'w' or 'r') .. id)
    call('SET', key, record, 'PX', ARGV[at + 1])
    records[key], announce[key] = record, nil
  end
  return 1
end

local function renew(first, last, at)
  local held = 1
  for i = first, last do
    if isRunning(records[KEYS[i]], ARGV[at]) then call('PEXPIRE', KEYS[i], ARGV[at + 1]) else held = 0 end
  end
  return held
end

local function settle(first, last, at)
  local id, held = ARGV[at], 1
  for i = first, last do
    local key = KEYS[i]
    local record, ttl, result = records[key], ARGV[at + 1], ARGV[at + 2]
    local ours = isRunning(record, id)
    at = at + 2
    local inLedger = sub(ttl, 1, 1) == 'l'
    if inLedger then ttl = sub(ttl, 2) end
    if ours or not (record or inLedger) then
      local kept = ttl ~= '0' and (inLedger and ttl == 'Infinity' and 'l' or 'k') .. id .. result
      if not kept then
        if ours then call('DEL', key) end
      elseif ttl == 'Infinity' then
        call('SET', key, kept)
      else
        call('SET', key, kept, 'PX', ttl)
      end
      records[key] = kept
      if not ours then held = 0 elseif sub(record, 1, 1) == 'w' then announce[key] = true end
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
    reply[#reply + 1] = shown(record or '')
    reply[#reply + 1] = record and call('PTTL', KEYS[i]) or 0
  end
  return reply
end

local function forget(first, last, at, name)
  for i = first, last do
    local record, owner = records[KEYS[i]], name == 'forgetOwned' and ARGV[at + i - first]
    local kept = record and sub(record, 1, 1) ~= 'r' and sub(record, 1, 1) ~= 'w'
    if kept and (not owner or (owner ~= '' and sub(record, 2, #owner + 1) == owner)) then
      call('DEL', KEYS[i])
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

for i = 1, #long do replies[#replies + 1] = long[i] end

-- An ACL may forbid PUBLISH. Waiters then find out by polling.
for key in pairs(announce) do redis.pcall('PUBLISH', key, '') end
return replies
`;
