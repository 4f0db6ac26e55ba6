package redfish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
)

// slot is a virtual drive.
type slot struct {
	link
	ID, Image, ImageName string
	Inserted             bool
	MediaTypes           []string
	Actions              struct {
		Insert action `json:"#VirtualMedia.InsertMedia"`
		Eject  action `json:"#VirtualMedia.EjectMedia"`
	}
	// legacy is set for the one drive of an old Supermicro.
	legacy *legacyDrive
}

func (s slot) isFull() bool { return s.Inserted || s.Image != "" }

// holds also accepts the file's name alone, where that is all that the BMC shows.
func (s slot) holds(image string) bool {
	if image == "" {
		return false
	}
	if strings.Contains(s.Image, "/") {
		return strings.HasSuffix(image, pathOf(s.Image)) && (hostOf(s.Image) == "" || hostOf(s.Image) == hostOf(image))
	}
	shown := cmp.Or(s.Image, s.ImageName)
	return s.isFull() && (shown == image || shown == path.Base(pathOf(image)))
}

func pathOf(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		return parsed.RequestURI()
	}
	return address
}

func hostOf(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		return strings.ToLower(parsed.Hostname())
	}
	return ""
}

// slots returns the drives that accept a CD, in the order to try them: the System's, then the managers'.
func (c *Client) slots(ctx context.Context) ([]slot, error) {
	collections := []link{c.system.VirtualMedia}
	for _, m := range c.managers {
		if !slices.Contains(collections, m.VirtualMedia) {
			collections = append(collections, m.VirtualMedia)
		}
	}
	var all []slot
	for _, collection := range collections {
		found, err := members[slot](ctx, c, collection)
		if err != nil {
			return nil, err
		}
		all = append(all, c.inVendorOrder(cdSlots(found))...)
	}
	if !slices.ContainsFunc(all, func(s slot) bool { return s.Actions.Insert.Target != "" }) {
		if legacy, err := c.legacySlots(ctx, collections); len(legacy) > 0 || err != nil {
			return legacy, err
		}
	}
	return all, nil
}

func cdSlots(slots []slot) (found []slot) {
	if !slices.ContainsFunc(slots, func(s slot) bool { return len(s.MediaTypes) > 0 }) {
		return slots
	}
	for _, kind := range []string{"CD", "DVD"} {
		for _, s := range slots {
			if slices.Contains(s.MediaTypes, kind) && (kind == "CD" || !slices.Contains(s.MediaTypes, "CD")) {
				found = append(found, s)
			}
		}
	}
	return found
}

// requireSlots is slots, but fails if there is none.
func (c *Client) requireSlots(ctx context.Context) ([]slot, error) {
	slots, err := c.slots(ctx)
	if err == nil && len(slots) == 0 {
		err = c.noSlotError()
	}
	return slots, during("read the virtual media", err)
}

func (c *Client) noSlotError() error {
	const message = "the BMC has no virtual drive for a CD"
	if c.isAMI() {
		return hint.New(message, "turn on Remote Media in its settings, or with the action AMIVirtualMedia.EnableRMedia")
	}
	return hint.New(message, "enable virtual media there, check its licence, or update its firmware")
}

// Images returns what is in the virtual CD drives. It fails if there is no drive.
func (c *Client) Images(ctx context.Context) (images []string, err error) {
	slots, err := c.requireSlots(ctx)
	for _, s := range slots {
		if s.Inserted {
			images = append(images, cmp.Or(s.Image, s.ImageName, "an image without a name"))
		}
	}
	return slices.Compact(images), err
}

func (c *Client) reread(ctx context.Context, s *slot) error {
	if s.legacy != nil {
		return c.rereadLegacy(ctx, s)
	}
	var fresh slot
	if err := c.get(ctx, s.Path, &fresh); err != nil {
		return err
	}
	fresh.link = s.link
	*s = fresh
	return nil
}

func (c *Client) eject(ctx context.Context, s *slot) error {
	// One drive can be listed twice.
	if err := c.reread(ctx, s); err != nil || !s.isFull() {
		return err
	}
	// A Supermicro keeps showing the name of the last image.
	isEmpty := func() (bool, error) {
		err := c.reread(ctx, s)
		return !s.Inserted, err
	}
	var err error
	if target := s.Actions.Eject.Target; target != "" {
		err = c.write(ctx, request{method: http.MethodPost, path: target, body: object{}, isDone: orFalse(isEmpty)})
	} else {
		err = c.patch(ctx, request{path: s.Path, body: object{"Image": nil, "Inserted": false}})
	}
	// Some BMCs keep the name of an image that is gone, and refuse to eject it.
	if statusOf(err) != 0 && c.reread(ctx, s) == nil && !s.Inserted {
		return nil
	}
	if err != nil {
		return err
	}
	failure := hint.New("the image is still inserted", "eject it in the BMC's own interface")
	return c.await(ctx, retryTimeout, failure, isEmpty)
}

// insertAnywhere returns the first slot that accepts the image.
func (c *Client) insertAnywhere(ctx context.Context, slots []slot, image string, followsEject bool) (slot, error) {
	var failures []error
	for _, s := range slots {
		err := c.insert(ctx, &s, image, followsEject)
		if err == nil {
			return s, nil
		}
		failures = append(failures, fmt.Errorf("slot %s: %w", s.ID, err))
		if !mayWorkInOtherSlot(err) {
			break
		}
	}
	return slot{}, cmp.Or(errors.Join(failures...), c.noSlotError())
}

func mayWorkInOtherSlot(err error) bool {
	statuses := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}
	rejected, ok := errors.AsType[*httpError](err)
	return ok && !rejected.isFinal() && !rejected.isBusy() && slices.Contains(statuses, rejected.status)
}

func (c *Client) insert(ctx context.Context, s *slot, image string, followsEject bool) (err error) {
	isInserted := func() (bool, error) {
		err := c.reread(ctx, s)
		return s.Inserted && s.holds(image), err
	}
	r := request{method: http.MethodPost, path: s.Actions.Insert.Target, retriesServerErrors: followsEject, isDone: orFalse(isInserted)}
	if c.session == nil {
		r.timeout = taskTimeout
	}
	switch {
	case s.legacy != nil:
		err = c.insertLegacy(ctx, s, image, r)
	case r.path != "":
		err = c.insertByAction(ctx, s.Actions.Insert, image, r)
	default:
		r.path = s.Path
		r.body = object{"Image": image, "Inserted": true, "WriteProtected": true}
		err = c.patch(ctx, r)
		if statusOf(err) == http.StatusBadRequest {
			r.body = object{"Image": image}
			err = c.patch(ctx, r)
		}
	}
	if err != nil {
		return err
	}
	failure := hint.New("the BMC accepted the image, but does not show it as inserted", "check that it reaches the URL")
	return c.await(ctx, requestTimeout, failure, isInserted)
}

const protocolKey = "TransferProtocolType"

// insertByAction sends the image alone, since some BMCs refuse more, and adds what an error asks for.
func (c *Client) insertByAction(ctx context.Context, insert action, image string, r request) error {
	scheme, _, _ := strings.Cut(image, ":")
	protocol := strings.ToUpper(scheme)
	isListed := slices.Contains(insert.Protocols, protocol)
	body := object{"Image": image}
	extras := []object{{protocolKey: protocol}, {"TransferMethod": "Stream"}, {"UserName": "none", "Password": "none"}}
	r.body = body
	for {
		err := c.write(ctx, r)
		rejected, ok := errors.AsType[*httpError](err)
		if !ok || rejected.status == http.StatusUnauthorized {
			return err
		}
		asked := slices.IndexFunc(extras, func(extra object) bool { return rejected.mentions(slices.Collect(maps.Keys(extra))...) })
		// A BMC that lists its protocols may need one, and not say so.
		if asked < 0 && rejected.status == http.StatusBadRequest && body[protocolKey] == nil && isListed {
			asked = 0
		}
		if asked < 0 && len(insert.Protocols) > 0 && !isListed {
			return hint.Wrap(err, fmt.Sprintf("this drive accepts only %s, so put the image on such a share and use %s",
				strings.Join(insert.Protocols, ", "), option.ImageURL))
		}
		if asked < 0 {
			return err
		}
		maps.Copy(body, extras[asked])
		extras = slices.Delete(extras, asked, asked+1)
	}
}
