package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/google/uuid"
)

func runAgent() error {
	url := flag.String("url", "", "")
	env := flag.String("infra-env-id", "", "")
	image := flag.String("agent-version", "", "")
	flag.Bool("insecure", false, "")
	flag.Parse()
	if _, err := os.Stat("/run/systemd/system"); err != nil || os.Getuid() != 0 {
		return errors.New("the agent must run on the host, as root")
	}
	// The real agent runs its steps from this image.
	if err := exec.Command("podman", "image", "exists", *image).Run(); err != nil {
		return fmt.Errorf("--agent-version is not an image on this host: %w", err)
	}
	hostsURL := strings.TrimSuffix(*url, "/") + apiPath + "/infra-envs/" + *env + "/hosts"
	c := caller{hostsURL, "X-Secret-Key", os.Getenv("PULL_SECRET_TOKEN")}
	found := collectInventory()
	text, _ := json.Marshal(found)
	serial, _ := os.ReadFile("/sys/class/dmi/id/product_uuid")
	id := uuid.NewSHA1(uuid.Nil, serial).String()
	retry(func() error { return c.call(http.MethodPost, "", host{ID: id, Inventory: string(text)}, nil) })
	log.Printf("reported the inventory of %s", found.Hostname)
	report := func(stage, info string) {
		retry(func() error { return c.call(http.MethodPut, "/"+id+"/progress", step{stage, info}, nil) })
	}
	for ; ; time.Sleep(3 * time.Second) {
		var next instruction
		retry(func() error { return c.call(http.MethodGet, "/"+id+"/instructions", nil, &next) })
		if next.Stage == "" {
			continue
		}
		if next.Disk == "" && len(found.Disks) > 0 {
			next.Disk = found.Disks[0].Path
		}
		if err := runStage(next, report); err != nil {
			return err
		}
	}
}

// retry calls try until it succeeds. Like the real agent, it sleeps forever if the service rejects the request.
func retry(try func() error) {
	for {
		err := try()
		if err == nil {
			return
		}
		if refused, ok := errors.AsType[refusal](err); ok && refused.status < 500 {
			log.Printf("the request was rejected; sleeping forever: %v", err)
			time.Sleep(1000 * time.Hour)
		}
		time.Sleep(3 * time.Second)
	}
}

func listNICs() (found []nic) {
	links, _ := net.Interfaces()
	for _, link := range links {
		if link.HardwareAddr == nil {
			continue
		}
		described := nic{Name: link.Name, MAC: link.HardwareAddr.String(), Type: "virtual"}
		if _, err := os.Stat("/sys/class/net/" + link.Name + "/device"); err == nil {
			described.Type = "physical"
		}
		// The real agent reports a bond's port by its permanent address.
		if own, err := os.ReadFile("/sys/class/net/" + link.Name + "/bonding_slave/perm_hwaddr"); err == nil {
			described.MAC = strings.TrimSpace(string(own))
		}
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			if ip := address.(*net.IPNet).IP; ip.To4() != nil {
				described.IPv4 = append(described.IPv4, address.String())
			} else if ip.IsGlobalUnicast() {
				described.IPv6 = append(described.IPv6, address.String())
			}
		}
		found = append(found, described)
	}
	return found
}

func collectInventory() inventory {
	found := inventory{Interfaces: listNICs()}
	found.Hostname, _ = os.Hostname()
	found.CPU.Count = runtime.NumCPU()
	memory, _ := os.ReadFile("/proc/meminfo")
	_, _ = fmt.Sscanf(string(memory), "MemTotal: %d", &found.Memory.Bytes)
	found.Memory.Bytes <<= 10
	listing, _ := exec.Command("lsblk", "--json", "--nodeps", "--include", "8", "--output", "PATH,SERIAL").Output()
	_ = json.Unmarshal(listing, &struct{ BlockDevices *[]disk }{&found.Disks})
	links, _ := filepath.Glob("/dev/disk/by-path/*")
	for i := range found.Disks {
		found.Disks[i].Bootable = isWritten(found.Disks[i].Path)
		found.Disks[i].Eligibility.IsEligible = true
		sectors, _ := os.ReadFile("/sys/block/" + filepath.Base(found.Disks[i].Path) + "/size")
		_, _ = fmt.Sscan(string(sectors), &found.Disks[i].Size)
		found.Disks[i].Size *= 512
		for _, link := range links {
			target, _ := filepath.EvalSymlinks(link)
			// Of ata-1 and ata-1.0, the real agent reports the latter.
			if target == found.Disks[i].Path {
				found.Disks[i].ByPath = link
			}
		}
		found.Disks[i].ID = cmp.Or(found.Disks[i].ByPath, found.Disks[i].Path)
	}
	return found
}
