#pragma once

#include <memory>
#include <vector>

#include "netproxy/http/bodies.h"
#include "secrets/filter.h"

namespace escrow::netproxy {

// A body on its way through a filter. It changes no more than it must, so that checksums of clean bodies
// hold and a declared length stays true:
//
//   not compressed              filtered in place
//   compressed, up to 4 MiB     read whole; compressed anew only if something was replaced
//   compressed, no length       unpacked, filtered, and packed again unless the reader takes it plain
//   compressed and longer       plain if the reader takes that; otherwise passed on as it is while an
//                               unpacked copy is searched, and broken off before a find
class ScrubbedBody : public Body {
 public:
  struct Options {
    Coding coding = Coding::identity;
    bool takes_plain = false;  // the reader would unpack it anyway
    bool only_watch = false;   // the filter will never replace anything
  };

  ScrubbedBody(Body& source, const secrets::Scanner& scanner, secrets::Filter::Tokens tokens,
               secrets::Filter::Judge judge);

  // Call it once, before reading. It makes `head` describe what `read` will give.
  Task<> prepare(Head& head, Options options);

  Task<std::string_view> read() override { return last_->read(); }

 private:
  template <typename Stage, typename... Arguments>
  Stage& add_stage(Arguments&&... arguments);
  Task<bool> has_find(BufferedBody& packed, Coding coding);
  Task<> repack_whole(Head& head, Coding coding);

  const secrets::Scanner& scanner_;
  secrets::Filter::Tokens tokens_;
  secrets::Filter filter_;
  std::vector<std::unique_ptr<Body>> stages_;
  Body* last_;
};

}  // namespace escrow::netproxy
