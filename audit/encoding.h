#pragma once

#include <span>
#include <string>
#include <string_view>

#include "audit/events.h"
#include "base/json_reader.h"

// Events as the members of a flat JSON object. One list of keys for each event serves both directions.
namespace escrow::audit {

// `"type":"read","decision":"allow",...`, without braces.
std::string encode(const Event& event);

// A key that is missing leaves its member at the default. Throws for a word that this release does not know.
Event decode(Type type, const FlatJson& json);

// How the log spells each type, in the order of `Type`.
std::span<const std::string_view> type_names();
Type type_named(std::string_view name);

std::string_view name_of(Type type);
std::string_view name_of(Decision decision);
std::string_view name_of(Reason reason);  // empty for `none`
std::string_view name_of(Limit::Resource resource);

}  // namespace escrow::audit
